"""What the commands show: answers, tables, messages and progress bars."""
