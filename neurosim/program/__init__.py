"""The vocabulary that schedulers (`Tick`) and learners (`Trial`) speak, and its operations."""
