"""From a competition and a budget to recipes, with the time shared among the kinds of data."""
