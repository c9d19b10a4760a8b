"""The public surface as plain data, and the ways in which a later surface can break an earlier."""

import importlib
import inspect

import click

from bloomx._cli import _bloomx

MODULES = [
    *("bloomx", "bloomx.sizing", "bloomx.polars", "bloomx.interop", "bloomx.dask"),
    *("bloomx.similarity", "bloomx.apps", "bloomx.apps.network", "bloomx.ring"),
    *("bloomx.duckdb", "bloomx.spark"),
]
OPERATORS = {
    f"__{name}__"
    for name in (
        *("add", "and", "bool", "call", "contains", "copy", "enter", "eq", "exit", "getitem"),
        *("iadd", "iand", "ior", "iter", "len", "or"),
    )
}
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")


def describe():
    """For each public name, command and flag: what a program may rely on."""
    surface = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            surface |= describe_name(f"{module.__name__}.{name}", getattr(module, name))
    context = click.Context(_bloomx)
    for name in _bloomx.list_commands(context):
        surface |= describe_command(f"bloomx {name}", _bloomx.get_command(context, name))
    return surface | describe_command("bloomx", _bloomx)


def describe_name(name, thing):
    if not inspect.isclass(thing):
        return {name: _routine("function", thing) if callable(thing) else {"is": "value"}}
    bases = [base.__name__ for base in thing.__mro__[1:] if _is_public(base)]
    entries = {name: _routine("class", thing) | {"bases": bases}}
    if hasattr(thing, "_fields"):  # one more would break unpacking
        entries[name]["fields"] = list(thing._fields)
    for owner in thing.__mro__:
        for member in vars(owner) if owner.__module__.startswith("bloomx") else ():
            if not member.startswith("_") or member in OPERATORS:
                entries[f"{name}.{member}"] = _member(thing, member)
    return entries


def _is_public(kind):
    return kind.__module__ in (*MODULES, "builtins") and not kind.__name__.startswith("_")


def _member(owner, name):
    found = getattr(owner, name)
    if name in OPERATORS or not callable(found):
        return {"is": "operator" if callable(found) else "attribute"}
    needs_instance = not isinstance(inspect.getattr_static(owner, name), classmethod | staticmethod)
    return _routine("method" if needs_instance else "function", found)


def _routine(kind, thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except ValueError:  # as for exceptions, which take anything
        return {"is": kind}
    listed = [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in parameters
    ]
    return {"is": kind, "parameters": listed}


def describe_command(name, command):
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    entries = {name: {"arguments": [[each.nargs, each.required] for each in arguments]}}
    options = [each for each in command.params if isinstance(each, click.Option)]
    entries[name]["required"] = sorted(max(each.opts, key=len) for each in options if each.required)
    for option in options:
        default = option.default if isinstance(option.default, str | int | float) else None
        for flag in (*option.opts, *option.secondary_opts):
            entries[f"{name} {flag}"] = {
                "takes_value": not option.is_flag,
                "repeats": option.multiple,
                "default": default or None,
                "choices": list(getattr(option.type, "choices", ())),
            }
    return entries


def breaks(released, current):
    """What a program that was written against ``released`` could trip over."""
    for name, before in released.items():
        if name not in current:
            yield f"{name} is gone"
            continue
        for aspect, value in before.items():
            now = current[name].get(aspect)
            if now is None and value is not None:
                yield f"{name} has lost its {aspect}"
            elif not _STILL_HOLDS.get(aspect, _is_same)(value, now):
                yield f"{name}: {aspect} changed from {value} to {now}"


def _is_same(before, now):
    return before == now


def _takes_every_call(before, now):
    places = {name: place for place, (name, _, _) in enumerate(now)}
    matched = set()
    for place, (name, kind, default) in enumerate(before):
        if kind in VARIADIC:
            found = next((at for at, each in enumerate(now) if each[1] == kind), None)
        else:  # a caller never wrote the name of a positional-only parameter
            found = place if kind == "POSITIONAL_ONLY" and place < len(now) else places.get(name)
        if found is None or (kind in (*POSITIONAL, "VAR_POSITIONAL") and found != place):
            return False
        _, new_kind, new_default = now[found]
        if new_kind not in (kind, "POSITIONAL_OR_KEYWORD") or default not in (None, new_default):
            return False
        matched.add(found)
    added = [each for place, each in enumerate(now) if place not in matched]
    return all(kind in VARIADIC or default is not None for _, kind, default in added)


_STILL_HOLDS = {
    "parameters": _takes_every_call,
    "bases": lambda before, now: set(before) <= set(now),
    "choices": lambda before, now: set(before) <= set(now) and bool(before) == bool(now),
    "required": lambda before, now: set(now) <= set(before),
    "repeats": lambda before, now: now or not before,
}
