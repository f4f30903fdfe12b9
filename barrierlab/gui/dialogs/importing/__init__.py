"""The dialogs that import captures, barrier source and syncval messages."""
