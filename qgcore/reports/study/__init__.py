"""A study's report: one page that opens with the verdict, with its figures and tables as files."""
