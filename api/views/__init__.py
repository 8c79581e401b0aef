"""What users look at: tables, plots and pages. All of it works on a plain install, except data frames."""
