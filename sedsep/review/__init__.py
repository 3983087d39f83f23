"""`sedsep review`: a page on which a listener accepts, rejects and corrects detections."""
