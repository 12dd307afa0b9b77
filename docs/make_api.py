"""Generate docs/api.md from the docstrings of the installed package."""

import ast
import inspect
import itertools
import re
import sys
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import swiftmargin

OUTPUT_PATH = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

`python docs/make_api.py` generates this page from the docstrings. The estimators also have
scikit-learn's `score`, `get_params` and `set_params`."""
LIST_SECTIONS = {"Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns", "See Also"}
CONSTANTS = {
    "instruction_set": 'The build of the core in use: `"baseline"`, `"avx2"` or `"avx512"`. The '
    "environment variable `SWIFTMARGIN_INSTRUCTION_SET` caps it."
}
RESULT_TYPES_INTRODUCTION = """## Result types

The library returns these objects or passes them to callbacks. They are not exported by name."""
RESULT_TYPES = [
    "Advice",
    "Bounds",
    "FitProgress",
    "FitResult",
    "GrowthRatios",
    "History",
    "PathResult",
    "PerceptronResult",
    "ProblemReport",
    "Snapshot",
]


def iter_public_objects() -> Iterator[tuple[str, Any]]:
    # dir() omits the submodule dask, whose dependency is optional.
    for name in sorted([*dir(swiftmargin), "dask"], key=str.lower):
        if name.startswith("_"):
            continue
        value = getattr(swiftmargin, name)
        yield name, value
        if isinstance(value, ModuleType):
            for member_name in list_exported_names(value):
                yield f"{name}.{member_name}", getattr(value, member_name)


def list_exported_names(module: ModuleType) -> list[str]:
    defined_names = [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    ]
    return getattr(module, "__all__", defined_names)


def iter_public_members(cls: type) -> Iterator[tuple[str, Any]]:
    """Yield the documented methods and properties defined in this package, including inherited."""
    for name in dir(cls):
        member = getattr(cls, name, None)
        function = member.fget if isinstance(member, property) else member
        function = member.func if isinstance(member, cached_property) else function
        in_package = inspect.isfunction(function) and function.__module__.startswith("swiftmargin")
        if in_package and not name.startswith("_") and inspect.getdoc(member):
            yield name, member


def format_signature(name: str, value: Any) -> str:
    if not callable(value) or getattr(value, "_is_protocol", False):
        return ""
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    call = f"{name}{inspect.Signature(parameters)}"
    return f"```text\n{textwrap.fill(call, 100, subsequent_indent='    ')}\n```"


def convert_docstring(docstring: str) -> str:
    """Convert numpydoc to Markdown. Double backticks and indented blocks need no change."""
    summary, *sections = re.split(r"^(\S.*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in LIST_SECTIONS:
            body = "\n".join(map(format_list_item, re.split(r"\n(?=\S)", body.strip())))
        body = re.sub(r"^>>>.*(\n.+)*", "```pycon\n\\g<0>\n```", body, flags=re.MULTILINE)
        parts += [f"**{title}**", body.strip()]
    return "\n\n".join(parts).replace("::\n", ":\n")


def format_list_item(entry: str) -> str:
    header, _, description = entry.partition("\n")
    name, _, type_name = header.partition(" : ")
    label = f"- `{name}`" + (f" ({type_name})" if type_name else "")
    return f"{label}: {' '.join(description.split())}" if description.strip() else label


def find_class(name: str) -> type:
    """Return the class ``name`` from whichever imported module of the package defines it."""
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("swiftmargin."):
            value = vars(module).get(name)
            if inspect.isclass(value) and value.__module__ == module_name:
                return value
    raise LookupError(f"swiftmargin defines no class {name}. Update RESULT_TYPES.")


def format_fields(cls: type) -> str:
    """List the annotated fields of ``cls`` and its bases, with their attribute docstrings."""
    entries = []
    for base in reversed(cls.__mro__):
        if not base.__module__.startswith("swiftmargin"):
            continue
        statements = ast.parse(inspect.getsource(base)).body[0].body
        for statement, following in itertools.zip_longest(statements, statements[1:]):
            if isinstance(statement, ast.AnnAssign) and not statement.target.id.startswith("_"):
                description = following.value.value if isinstance(following, ast.Expr) else ""
                entries.append(format_list_item(f"{statement.target.id}\n{description}"))
    return "**Attributes**\n\n" + "\n".join(entries)


def format_entry(name: str, value: Any, *, level: int, is_result_type: bool = False) -> list[str]:
    docstring = CONSTANTS.get(name) or value.__doc__
    # A dataclass or named tuple without a docstring gets its signature as one.
    if not docstring or docstring.startswith(f"{name}("):
        raise ValueError(f"swiftmargin.{name} has no docstring.")
    heading = "#" * level
    text = convert_docstring(inspect.cleandoc(docstring))
    parts = [f"{heading} {name}", "" if is_result_type else format_signature(name, value), text]
    if is_result_type and "**Attributes**" not in text:
        parts.append(format_fields(value))
    for member_name, member in iter_public_members(value) if inspect.isclass(value) else ():
        parts += [f"{heading}# {name}.{member_name}", format_signature(member_name, member)]
        parts.append(convert_docstring(inspect.getdoc(member) or ""))
    return parts


def render_page() -> str:
    objects = dict(iter_public_objects())
    links = [f"[{name}](#{name.lower()})" for name in objects if "." not in name]
    parts = [INTRODUCTION, ", ".join([*links, "[result types](#result-types)"])]
    for name, value in objects.items():
        parts += format_entry(name, value, level=3 if "." in name else 2)
    parts.append(RESULT_TYPES_INTRODUCTION)
    for name in RESULT_TYPES:
        parts += format_entry(name, find_class(name), level=3, is_result_type=True)
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(render_page(), encoding="utf-8")
