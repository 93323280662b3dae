"""`bench generate`: having a model write tests of an application's own rules."""
