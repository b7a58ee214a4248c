"""`hpe predict`'s work: from the user's files to tables, pictures and videos."""
