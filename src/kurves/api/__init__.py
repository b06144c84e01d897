"""The Python front: what each command does, and the results and models that it gives back."""
