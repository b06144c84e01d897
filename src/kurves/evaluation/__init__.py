"""Judge scores, whichever model made them."""
