"""Every command and public call, on a small input and on one ten times as large."""
