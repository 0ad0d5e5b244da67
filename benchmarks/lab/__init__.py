"""A laboratory for accuracy ideas: light heads on a frozen encoder's stored features, so that an idea is cheap."""
