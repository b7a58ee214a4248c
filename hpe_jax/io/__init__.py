"""Reading and writing files, and telling the user how long work is going."""
