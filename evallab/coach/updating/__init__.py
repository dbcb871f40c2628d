"""`update`: carry the work in an earlier lab into the starters of this one."""
