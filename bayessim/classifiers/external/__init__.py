"""Users' estimators: fitting them, checking their answers and finding their forms."""
