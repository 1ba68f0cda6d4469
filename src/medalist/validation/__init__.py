"""Folds that mirror the test set."""
