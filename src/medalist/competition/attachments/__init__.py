"""The one way to tie files, such as pictures, to rows."""
