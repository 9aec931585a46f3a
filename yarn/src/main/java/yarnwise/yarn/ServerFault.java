package yarnwise.yarn;

/** The server is slow or wrong, and is not to be followed any further. */
final class ServerFault extends RuntimeException {
  private static final long serialVersionUID = 1;

  ServerFault(String cause) {
    super(cause);
  }
}
