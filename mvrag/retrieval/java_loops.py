"""Loops that run wholly in Java, put together from method handles, since the runtime has no compiler.

One call from Python into Java costs more than Lucene takes to index a caption.
"""

from typing import Any, NamedTuple

from mvrag.retrieval.lucene import java_class, java_type


class Expression(NamedTuple):
    handle: Any
    """Takes no arguments, and evaluates the expression anew each time."""


def expression(signature: str, *arguments: Any) -> Expression:
    """A call of a constructor or method, by the start of its signature. An object's method takes the object first."""
    handles, name = java_class("java.lang.invoke.MethodHandles"), signature.partition("(")[0]
    owner, _, last = name.rpartition(".")
    if last[0].isupper():
        members, unreflect = java_type(name).getConstructors(), handles.publicLookup().unreflectConstructor
    else:
        members, unreflect = java_type(owner).getMethods(), handles.publicLookup().unreflect
    handle = unreflect(next(member for member in members if f" {signature}" in member.toString()))
    # With every type as Object, Java casts each value where it is used.
    handle = handle.asType(handle.type().generic())
    for one in arguments:
        is_call = isinstance(one, Expression)
        handle = handles.collectArguments(handle, 0, one.handle) if is_call else handle.bindTo(one)
    return Expression(handle)


def repeat(step: Expression, times: int) -> None:
    handles, number = java_class("java.lang.invoke.MethodHandles"), java_class("java.lang.Integer")
    body = handles.dropArguments(handles.dropReturn(step.handle), 0, number.TYPE)
    loop = handles.countedLoop(handles.constant(number.TYPE, number(times)), None, body)
    loop.invokeWithArguments(java_class("java.util.ArrayList")())
