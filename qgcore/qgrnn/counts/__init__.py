"""Learning from measurement counts: the experiment, its likelihood, and a test of fit."""
