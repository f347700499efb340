"""Results for people to read: the HTML report, figures and the methods paragraph."""
