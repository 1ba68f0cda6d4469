"""What all models share: the family, the recipe, the job and its clock, and the one torch loop."""
