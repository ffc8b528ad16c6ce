"""Write api.md from the docstrings: python docs/build_api.py

The source is read, not imported, so the page is the same on every version of Python.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

PAGE = Path(__file__).with_name("api.md")
PACKAGE = "bayes_drrl"
# A top-level name goes under the subpackage that defines it.
TOPICS = {
    "data": "Logs",
    "posteriors": "Models and priors",
    "criteria": "Criteria",
    "planning": "Solving",
    "assessment": "Assessing a policy",
    "linear": "Linear methods",
    "report": "Reports",
    "storage": "Saving",
}
# Users are handed these, but need no name for them.
UNNAMED = (
    "posteriors.posterior.Posterior",
    "criteria.convex.Row",
    "assessment.markov.MarkovCheck",
)
# Users read these objects but never build them, so their constructors are left out.
RESULTS = {
    *("Log", "Posterior", "MDP", "DirichletPosterior", "SampledPosterior", "Row", "Solution"),
    *("Returns", "Promise", "MarkovCheck", "PredictiveCheck", "FittedQ"),
}
# These join the package's own modules, and are not for users.
PLUMBING = {
    *("stages", "from_outcomes", "backup", "checked", "constraints", "coordinates", "draw"),
    *("exact", "checked_step", "known_rows", "row_values"),
    *("fingerprints", "following", "from_blocks", "imagine", "log_of_outcomes", "mean_bonus"),
    *("meaning", "parameters", "plan", "source", "start_counts", "tail_mass"),
}
_WIDTH = 100

Entry = tuple[str, griffe.Object]


def load() -> griffe.Module:
    package = griffe.load(PACKAGE, search_paths=[PAGE.parents[1]], allow_inspection=False)
    assert isinstance(package, griffe.Module)
    return package


def sections(package: griffe.Module) -> dict[str, list[Entry]]:
    """The public names under each heading, as users write them."""
    topics: dict[str, list[Entry]] = {title: [] for title in TOPICS.values()}
    namespaces = {}
    unnamed = [(package[path].name, package[path]) for path in UNNAMED]
    for name, thing in [*_exports("bd", package), *unnamed]:
        if isinstance(thing, griffe.Module):
            namespaces[name] = [(name, thing), *_exports(name, thing)]
        else:
            topics[TOPICS[thing.path.split(".")[1]]].append((name, thing))
    domains = package["domains"]
    namespaces[domains.path] = [(domains.path, domains)]
    for name, module in sorted(domains.modules.items()):
        namespaces[domains.path] += [(module.path, module), *_exports(name, module)]
    for entries in topics.values():
        entries.sort(key=lambda entry: (entry[1].is_class, entry[1].name.lower()))
    return {title: entries for title, entries in (topics | namespaces).items() if entries}


def members(owner: griffe.Object) -> Iterator[Entry]:
    """A class's methods and properties, but for those already shown under `Posterior`."""
    if not isinstance(owner, griffe.Class):
        return
    found: dict[str, Any] = {}
    for ancestor in [*reversed(owner.mro()), owner]:
        for name, member in ancestor.members.items():
            is_field = any(name in base.attributes for base in ancestor.mro())  # Described there.
            is_property = "property" in member.labels and not is_field
            is_shown = member.is_function or is_property or member.has_docstring
            if is_shown and not name.startswith("_") and name not in PLUMBING:
                # An override with no docstring keeps that of its base.
                found[name] = member if member.has_docstring else found.get(name, member)
    for name, member in found.items():
        if member.parent is owner or member.parent.name != "Posterior":
            yield f"{owner.name}.{name}", member


def undocumented(package: griffe.Module) -> list[str]:
    """The public names that have no docstring."""
    entries = [entry for section in sections(package).values() for entry in section]
    entries += [member for _, thing in entries for member in members(thing)]
    return [name for name, thing in entries if not thing.has_docstring]


def render(package: griffe.Module) -> str:
    """The whole page."""
    index, body, used = ["| Topic | Names |", "|---|---|"], [], Counter[str]()
    for title, entries in sections(package).items():
        listed = [each for each in entries if each[0] != title]
        listed = [each for each in listed if each[1].is_module] or listed
        links = ", ".join(f"[`{thing.name}`](#{_anchor(name, used)})" for name, thing in listed)
        index.append(f"| [{title}](#{_anchor(title, used)}) | {links} |")
        body.append(f"## {title}")
        for name, thing in entries:
            body += [f"### {name}"] * (name != title) + _describe(name, thing)
            properties = [
                f"- `{member.name}`: {_one_line(member.docstring.value)}"
                for _, member in members(thing)
                if member.docstring and not member.is_function
            ]
            body += ["Properties:", "\n".join(properties)] if properties else []
            for method_name, method in members(thing):
                if method.is_function:
                    body += [f"#### {method_name}", *_describe(method_name, method)]
    opening = (
        "Write `import bayes_drrl as bd`, and import a problem from `bayes_drrl.domains`.\n"
        "`python docs/build_api.py` makes this page from the docstrings."
    )
    return "\n\n".join(["# API reference", opening, "\n".join(index), *body]) + "\n"


def _exports(prefix: str, module: griffe.Module) -> Iterator[Entry]:
    """The names in `__all__`, or else the functions and classes that the module defines."""
    own = (name for name, m in module.members.items() if not (m.is_alias or m.is_attribute))
    for name in map(str, module.exports or own):
        if not name.startswith("_") and name not in PLUMBING:
            member = module[name]
            yield f"{prefix}.{name}", member.final_target if member.is_alias else member


def _describe(name: str, thing: griffe.Object) -> list[str]:
    is_built = thing.is_class and thing.name not in RESULTS and "__init__" in thing.all_members
    paragraphs = [f"```py\n{_signature(name, thing)}\n```"] if thing.is_function or is_built else []
    parts = thing.docstring.parse("google", warnings=False) if thing.docstring else []
    for part in parts:
        if isinstance(part, griffe.DocstringSectionText):
            paragraphs.append(re.sub(r"(?m)(^>>> .*\n?)+", r"```pycon\n\g<0>\n```", part.value))
        elif isinstance(part, griffe.DocstringSectionReturns):
            paragraphs.append("Returns: " + "\n".join(item.description for item in part.value))
        else:
            items = (
                f"- `{getattr(item, 'name', item.annotation)}`: {_one_line(item.description)}"
                for item in part.value
            )
            paragraphs += [f"{part.kind.value.capitalize()}:", "\n".join(items)]
    return paragraphs


def _signature(name: str, thing: Any) -> str:
    """Of a function or a constructor, with defaults but without the parameters' types."""
    kind, shown = griffe.ParameterKind, list[str]()
    for parameter in thing.parameters:
        stars = {kind.var_positional: "*", kind.var_keyword: "**"}.get(parameter.kind, "")
        if parameter.kind is kind.keyword_only and not any(s.startswith("*") for s in shown):
            shown.append("*")
        default = parameter.default
        if isinstance(default, griffe.ExprName) and default.name.startswith("DEFAULT_"):
            default = thing.modules_collection[default.canonical_path].value
        if parameter.name not in ("self", "cls"):
            value = "" if stars or default is None else f"={default}"
            shown.append(f"{stars}{parameter.name}{value}")
    returns = f" -> {thing.returns}" if thing.is_function and thing.returns else ""
    line = f"{name}({', '.join(shown)}){returns}"
    if len(line) <= _WIDTH:
        return line
    return "\n".join([f"{name}(", *(f"    {each}," for each in shown), f"){returns}"])


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _anchor(heading: str, used: Counter[str]) -> str:
    """As GitHub makes them: `Anchors` and `anchors` differ only by a number."""
    anchor = heading.lower().replace(".", "").replace(" ", "-")
    used[anchor] += 1
    return anchor if used[anchor] == 1 else f"{anchor}-{used[anchor] - 1}"


if __name__ == "__main__":
    PAGE.write_text(render(load()), "utf-8", newline="\n")
