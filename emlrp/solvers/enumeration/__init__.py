"""The compiled tree walk and its parts, shared by both enumerations and by repair."""
