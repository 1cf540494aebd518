"""What a UI test calls: a phone that can be checked and driven, and another tool's screenshot."""
