"""Every view by name. A view's module is imported only by the process that needs it."""

from importlib import import_module
from typing import cast

from medalist.features import pictures, related, sentences, text
from medalist.features.view import ViewModule

VIEWS = {"table": "medalist.features.table.build", **pictures.VIEWS, **text.VIEWS, **related.VIEWS, **sentences.VIEWS}


def load_view_module(name: str) -> ViewModule:
    """Views that share a module are objects in it, named `module:object`."""
    path, _, member = VIEWS[name].partition(":")
    module = import_module(path)
    return cast(ViewModule, getattr(module, member) if member else module)
