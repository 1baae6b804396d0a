"""The panel: a student, the experts who review it, and their working memory."""
