"""The debugger, its views, and live monitors."""
