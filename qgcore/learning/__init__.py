"""Fitting and scoring models: recipes, one fit, cross-validation, splits and saved models."""
