"""Works out from a learning curve what more data would bring."""
