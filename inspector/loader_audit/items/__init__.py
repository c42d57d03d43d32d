"""Gets samples out of a user's loader, and reads them in the layout of any common library."""
