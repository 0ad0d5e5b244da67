"""The networks of IF-CKT, Eq. 1 and 5-12, and the file that holds a trained one."""
