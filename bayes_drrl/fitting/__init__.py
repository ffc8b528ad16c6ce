"""From a log to a posterior, and the feature maps through which a log is seen."""
