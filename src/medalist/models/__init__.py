"""From a view and a fold to predictions: one module a family."""
