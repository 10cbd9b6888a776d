"""What `airpose bench` times."""
