"""How the processes of one fit exchange what they know of their rows."""
