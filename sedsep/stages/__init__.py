"""The numbered stages of a recipe, a module each."""
