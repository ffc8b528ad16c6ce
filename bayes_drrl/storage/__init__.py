"""Posteriors and solutions as netCDF files. docs/saving.md describes the format."""

from bayes_drrl.storage.files import load, save

__all__ = ["load", "save"]
