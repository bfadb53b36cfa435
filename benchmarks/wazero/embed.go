package main

import _ "github.com/ncruces/go-sqlite3/embed" // the Wasm binary that wazero compiles at start-up
