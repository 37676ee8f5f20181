"""Schedulers: who updates when."""
