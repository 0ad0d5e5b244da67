"""``label``: choose the frames that are worth labelling, copy them into a folder, and write a page to click on."""
