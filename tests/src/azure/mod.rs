//! The ARM test server, the Functions-host stand-in and Azurite.
