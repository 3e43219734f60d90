"""A page as its reader sees it."""

import re
from html import unescape


def words(html):
    body = html.rpartition("<body>")[2]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())
