"""Criteria: each turns one uncertain row and the values of its outcomes into one number."""
