"""docs/api.md is complete, and up to date with the docstrings."""

import re
from inspect import ismodule

import pytest

import bayes_drrl as bd
from docs import build_api


@pytest.fixture(scope="module")
def package():
    return build_api.load()


def test_the_page_is_not_stale(package):
    is_fresh = build_api.PAGE.read_text("utf-8") == build_api.render(package)
    assert is_fresh, "Run python docs/build_api.py."


def test_every_public_name_has_a_docstring(package):
    assert build_api.undocumented(package) == []


def test_a_missing_docstring_is_noticed():
    package = build_api.load()
    package["solve"].final_target.docstring = None
    package["Solution"].final_target["act"].docstring = None
    assert {"bd.solve", "Solution.act"} <= set(build_api.undocumented(package))


def test_every_name_that_python_exports_has_a_heading(package):
    headings = re.findall(r"^#+ (bd\..*)", build_api.render(package), re.MULTILINE)
    names = {f"bd.{name}" for name in bd.__all__}
    for name in bd.__all__:
        if ismodule(namespace := getattr(bd, name)):
            names |= {f"bd.{name}.{inner}" for inner in getattr(namespace, "__all__", ())}
    assert names <= set(headings)
