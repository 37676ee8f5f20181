"""The tape, its arena and the compiler. Only this package sees addresses, padding or Numba."""
