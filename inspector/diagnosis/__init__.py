"""What is wrong with a project as a whole, and the report that says so."""
