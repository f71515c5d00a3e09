/* The viewer in web/, which scripts/embed_web.py turns into these strings at build time. */
#pragma once

extern const char pl_web_page_before_data[], pl_web_page_before_columns[], pl_web_page_after_columns[];
