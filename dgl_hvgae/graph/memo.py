"""Results that are worked out once for an object that never changes."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

MOST_KEPT = 32  # for one object; a knowledge graph has hundreds of relations

Function = TypeVar("Function", bound=Callable[..., Any])


def remembered(function: Function) -> Function:
    """Keep the latest results for as long as the first argument lives. Arguments are positional and hashable.

    A result is shared, so nobody may change it, and it must not refer to the first argument. It is never pickled with
    that. Threads that ask at the same moment may each work it out.
    """
    owners: WeakKeyDictionary[Any, dict[Hashable, Any]] = WeakKeyDictionary()

    @wraps(function)
    def recall(owner: Any, *arguments: Hashable) -> Any:
        results = owners.setdefault(owner, {})
        if (result := results.get(arguments)) is None:
            for oldest in list(results)[: 1 - MOST_KEPT]:
                results.pop(oldest, None)
            result = results.setdefault(arguments, function(owner, *arguments))
        return result

    return cast(Function, recall)
