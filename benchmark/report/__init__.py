"""Results for people: charts, the HTML report, text for a terminal, and notebooks."""
