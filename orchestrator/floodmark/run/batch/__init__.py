"""Write a batch, ready to commit."""
