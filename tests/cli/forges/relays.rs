//! What can stand between gleaner and a forge: TLS, a proxy, or a line that breaks. Each passes
//! every connection on to one socket on loopback, whichever host it is asked for.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// What a relay has been asked for.
type Log = Mutex<Vec<String>>;

pub struct Relay {
    pub socket: SocketAddr,
    log: Arc<Log>,
}

impl Relay {
    fn start(serve: impl Fn(TcpStream, &Log) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { socket: listener.local_addr().unwrap(), log: Arc::default() };
        let (serve, log) = (Arc::new(serve), Arc::clone(&relay.log));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (serve, log) = (Arc::clone(&serve), Arc::clone(&log));
                std::thread::spawn(move || serve(client, &log));
            }
        });
        relay
    }

    /// A line for each connection since the last call.
    pub fn log(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }

    /// Serves the plain HTTP at `target` over TLS, as `names`. Also returns, as PEM, the private
    /// authority that vouches for it.
    pub fn tls(target: SocketAddr, names: &[&str]) -> (Self, String) {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "A private authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let names: Vec<_> = names.iter().map(ToString::to_string).collect();
        let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &authority);
        let config = server_config(certificate.unwrap().into(), key.serialize_der());
        let relay = Self::start(move |client, _| {
            let session = rustls::ServerConnection::new(Arc::clone(&config)).unwrap();
            let mut client = rustls::StreamOwned::new(session, client);
            let reply = forward_request(&mut client, target)?;
            client.write_all(&reply).and_then(|()| client.flush())
        });
        (relay, authority.pem())
    }

    /// Closes the first connections after as many bytes of the reply as `cuts` says.
    pub fn breaking(target: SocketAddr, cuts: Vec<usize>) -> Self {
        let cuts = Mutex::new(cuts.into_iter());
        Self::start(move |mut client, _| {
            let reply = forward_request(&mut client, target)?;
            let length = cuts.lock().unwrap().next().unwrap_or(reply.len());
            client.write_all(&reply[..length])
        })
    }

    /// An HTTP proxy. It logs the head of each `CONNECT`.
    pub fn http_proxy(target: SocketAddr) -> Self {
        Self::start(move |mut client, log| {
            let head = read_head(&mut client)?;
            log.lock().unwrap().push(head);
            client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
            splice(client, target)
        })
    }

    /// A SOCKS proxy, by RFC 1928 and RFC 1929. It logs `user:password@host:port`.
    pub fn socks_proxy(target: SocketAddr) -> Self {
        const PASSWORD: u8 = 2;
        Self::start(move |mut client, log| {
            let [_version] = read_bytes(&mut client)?;
            let has_password = read_counted(&mut client)?.as_bytes().contains(&PASSWORD);
            client.write_all(&[5, if has_password { PASSWORD } else { 0 }])?;
            let mut login = String::new();
            if has_password {
                let [_version] = read_bytes(&mut client)?;
                login = format!("{}:{}@", read_counted(&mut client)?, read_counted(&mut client)?);
                client.write_all(&[1, 0])?;
            }
            let host = match read_bytes(&mut client)? {
                [5, 1, 0, 1] => IpAddr::from(read_bytes::<4>(&mut client)?).to_string(),
                [5, 1, 0, 4] => IpAddr::from(read_bytes::<16>(&mut client)?).to_string(),
                _ => read_counted(&mut client)?,
            };
            let port = u16::from_be_bytes(read_bytes(&mut client)?);
            log.lock().unwrap().push(format!("{login}{host}:{port}"));
            client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
            splice(client, target)
        })
    }
}

fn server_config(
    certificate: rustls::pki_types::CertificateDer<'static>,
    key: Vec<u8>,
) -> Arc<rustls::ServerConfig> {
    #[allow(deprecated, reason = "the same provider as the program has")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = rustls::ServerConfig::builder_with_provider(provider.into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    builder.with_single_cert(vec![certificate], key.try_into().unwrap()).unwrap().into()
}

fn read_bytes<const COUNT: usize>(client: &mut impl Read) -> io::Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    client.read_exact(&mut bytes).map(|()| bytes)
}

/// A byte that gives a length, and then that many.
fn read_counted(client: &mut impl Read) -> io::Result<String> {
    let [length] = read_bytes(client)?;
    io::read_to_string(client.take(length.into()))
}

/// A request up to its empty line.
fn read_head(client: &mut impl Read) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.extend(read_bytes::<1>(client)?.map(char::from));
    }
    Ok(head)
}

/// Passes one request on, and returns the reply, which says that the connection ends with it.
fn forward_request(client: &mut impl Read, target: SocketAddr) -> io::Result<Vec<u8>> {
    let closing = |message: &str| message.replacen("\r\n", "\r\nConnection: close\r\n", 1);
    let request = closing(&read_head(client)?);
    let mut server = TcpStream::connect(target)?;
    server.write_all(request.as_bytes())?;
    Ok(closing(&io::read_to_string(server)?).into())
}

fn splice(client: TcpStream, target: SocketAddr) -> io::Result<()> {
    let pump = |mut from: TcpStream, mut to: TcpStream| {
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Write)
    };
    let server = TcpStream::connect(target)?;
    let (from, to) = (client.try_clone()?, server.try_clone()?);
    std::thread::spawn(move || pump(from, to));
    pump(server, client)
}
