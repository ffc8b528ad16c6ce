"""Logs and tables, read from files, frames and other libraries."""
