//! The errors that functions give. The runtime and the driver number them alike.

use heddle_gpu_sim::Cause;

use super::Failed;

macro_rules! codes {
    ($($code:ident = $number:literal, $in_driver:literal, $meaning:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($code = $number,)* }

        impl Code {
            pub fn numbered(number: u64) -> Option<Self> {
                match number as u32 { $($number => Some(Self::$code),)* _ => None }
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$code => concat!("cudaError", stringify!($code)),)* }
            }

            pub fn driver_name(self) -> &'static str {
                match self { $(Self::$code => concat!("CUDA_ERROR_", $in_driver),)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$code => $meaning,)* }
            }
        }
    };
}

codes! {
    InvalidValue = 1, "INVALID_VALUE", "invalid argument";
    MemoryAllocation = 2, "OUT_OF_MEMORY", "out of memory";
    InitializationError = 3, "NOT_INITIALIZED", "initialization error";
    InvalidConfiguration = 9, "INVALID_VALUE", "invalid configuration argument";
    InvalidPitchValue = 12, "INVALID_VALUE", "invalid pitch argument";
    InvalidSymbol = 13, "NOT_FOUND", "invalid device symbol";
    InvalidChannelDescriptor = 20, "INVALID_VALUE", "invalid channel descriptor";
    InvalidMemcpyDirection = 21, "INVALID_VALUE", "invalid copy direction for memcpy";
    InvalidFilterSetting = 26, "INVALID_VALUE", "this texture cannot be filtered";
    InvalidNormSetting = 27, "INVALID_VALUE", "this texture cannot be read as normalised floats";
    MissingConfiguration = 52, "INVALID_VALUE", "no launch is configured";
    InvalidDeviceFunction = 98, "INVALID_HANDLE", "invalid device function";
    NoDevice = 100, "NO_DEVICE", "no device";
    InvalidDevice = 101, "INVALID_DEVICE", "invalid device ordinal";
    DeviceUninitialized = 201, "INVALID_CONTEXT", "invalid device context";
    UnsupportedLimit = 215, "UNSUPPORTED_LIMIT", "no such limit";
    FileNotFound = 301, "FILE_NOT_FOUND", "file not found";
    InvalidResourceHandle = 400, "INVALID_HANDLE", "invalid resource handle";
    SymbolNotFound = 500, "NOT_FOUND", "named symbol not found";
    NotReady = 600, "NOT_READY", "device not ready";
    IllegalAddress = 700, "ILLEGAL_ADDRESS", "an illegal memory access was encountered";
    PeerAccessAlreadyEnabled = 704, "PEER_ACCESS_ALREADY_ENABLED", "peer access is already enabled";
    PeerAccessNotEnabled = 705, "PEER_ACCESS_NOT_ENABLED", "peer access has not been enabled";
    Assert = 710, "ASSERT", "device-side assert triggered";
    HostMemoryAlreadyRegistered = 712, "HOST_MEMORY_ALREADY_REGISTERED", "the memory is already registered";
    HostMemoryNotRegistered = 713, "HOST_MEMORY_NOT_REGISTERED", "the memory is not registered";
    MisalignedAddress = 716, "MISALIGNED_ADDRESS", "misaligned address";
    LaunchFailure = 719, "LAUNCH_FAILED", "unspecified launch failure";
    CooperativeLaunchTooLarge = 720, "COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in cooperative launch";
    NotPermitted = 800, "NOT_PERMITTED", "operation not permitted";
    NotSupported = 801, "NOT_SUPPORTED", "operation not supported";
    Unknown = 999, "UNKNOWN", "unknown error";
}

impl Code {
    /// The failure of a call, with the cause that the user is told.
    pub(super) fn because(self, cause: impl ToString) -> Failed {
        Failed::Code(self, cause.to_string())
    }

    /// One that only the program is told of, since it is no mistake or is reported otherwise.
    pub(super) fn quietly(self) -> Failed {
        Failed::Code(self, String::new())
    }

    /// What a GPU would give after a kernel that fails in this way.
    pub fn of_fault(cause: &Cause) -> Self {
        match cause {
            Cause::Trap { assertion: Some(_) } => Self::Assert,
            Cause::Misaligned { .. } => Self::MisalignedAddress,
            Cause::Outside { .. } | Cause::Freed { .. } | Cause::WildPointer { .. } | Cause::WrongSpace { .. } => {
                Self::IllegalAddress
            }
            _ => Self::LaunchFailure,
        }
    }
}

/// The name of an error, or of success, by its number.
pub fn name_of(number: u64, is_of_driver: bool) -> &'static str {
    match (Code::numbered(number), is_of_driver) {
        (Some(code), true) => code.driver_name(),
        (Some(code), false) => code.name(),
        (None, true) if number as u32 == 0 => "CUDA_SUCCESS",
        (None, false) if number as u32 == 0 => "cudaSuccess",
        (None, _) => meaning_of(number),
    }
}

/// Likewise, what it means.
pub fn meaning_of(number: u64) -> &'static str {
    Code::numbered(number)
        .map_or(if number as u32 == 0 { "no error" } else { "unrecognized error code" }, Code::meaning)
}
