"""The compiled route search. It sees plain arrays only."""
