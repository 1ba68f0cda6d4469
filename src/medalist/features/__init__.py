"""What every kind of data builds on: views, and the table in which they meet."""
