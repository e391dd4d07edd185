//! Vulkan instances, and the messages of the validation layer.

use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use ash::{ext, khr, vk};

use super::{Owner, loader};
use crate::validation::abort_on;
use crate::{Error, Result, lock};

const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// The first few messages say what is wrong; the rest repeat them.
const MOST_MESSAGES: usize = 16;

type Messages = Mutex<Vec<String>>;

/// Held while an instance or a device is created or destroyed.
///
/// Vulkan lets threads do those at once. But the loader (reported of 1.4.341) then walks a list of
/// devices that another thread is changing, and NVIDIA's driver is reported to crash.
pub fn lifetimes() -> MutexGuard<'static, ()> {
    static LIFETIMES: Mutex<()> = Mutex::new(());
    lock(&LIFETIMES)
}

/// A `VkInstance`, which is destroyed as this drops unless an application has lent it.
pub struct Instance {
    pub entry: ash::Entry,
    pub raw: ash::Instance,
    messenger: vk::DebugUtilsMessengerEXT,
    /// In an `Arc` because the messenger keeps its address.
    messages: Arc<Messages>,
    /// Whether `VK_EXT_debug_utils` is known to be on.
    pub has_debug_utils: bool,
    is_lent: bool,
    /// What keeps a lent device alive. Every object of that holds the instance.
    pub owner: Option<Owner>,
}

impl Instance {
    /// The instance that the whole process shares, or the reason why there is none.
    ///
    /// It is never destroyed. That keeps the drivers loaded, and some of them do not survive many
    /// reloads.
    pub fn shared() -> Result<Arc<Self>, String> {
        static SHARED: OnceLock<Result<Arc<Instance>, String>> = OnceLock::new();
        let create = || {
            Self::create(loader::open()?, vk::InstanceCreateInfo::default(), &[])
                .map(Arc::new)
                .map_err(|error| {
                    format!("no Vulkan driver would start ({error:?}); install one, or use `sim`")
                })
        };
        SHARED.get_or_init(create).clone()
    }

    /// A new instance under the validation layer. Each device gets its own, so that a message has
    /// one owner.
    pub fn validating() -> Result<Arc<Self>, String> {
        use vk::{
            DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Type,
        };
        let refuse = |error| {
            format!(
                "SPIRL_VALIDATE is set, but the layer {LAYER:?} would not start ({error:?}); \
                 install the Vulkan validation layers, or unset it"
            )
        };
        let layers = [LAYER.as_ptr()];
        let extensions = [ext::debug_utils::NAME, ext::validation_features::NAME];
        let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut features =
            vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        let info = vk::InstanceCreateInfo::default()
            .enabled_layer_names(&layers)
            .push_next(&mut features);
        let mut instance =
            Self::create(Self::shared()?.entry.clone(), info, &extensions).map_err(refuse)?;

        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::WARNING | Severity::ERROR)
            .message_type(Type::GENERAL | Type::VALIDATION | Type::PERFORMANCE)
            .pfn_user_callback(Some(receive))
            .user_data(Arc::as_ptr(&instance.messages).cast_mut().cast());
        // SAFETY: the extension is enabled, and `messages` outlives the messenger.
        instance.messenger = unsafe { instance.debug().create_debug_utils_messenger(&info, None) }
            .map_err(refuse)?;
        Ok(Arc::new(instance))
    }

    fn create(
        entry: ash::Entry,
        mut info: vk::InstanceCreateInfo<'_>,
        extensions: &[&CStr],
    ) -> Result<Self, vk::Result> {
        let application = vk::ApplicationInfo::default()
            .engine_name(c"spirl")
            .api_version(vk::API_VERSION_1_3);
        let _alone = lifetimes();
        let mut names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
        // SAFETY: no layer is named.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) }?;
        let is_offered = |name| {
            let mut all = offered.iter();
            all.any(|it| it.extension_name_as_c_str() == Ok(name))
        };
        let debug_utils = ext::debug_utils::NAME;
        let has_debug_utils = is_offered(debug_utils);
        if has_debug_utils && !extensions.contains(&debug_utils) {
            names.push(debug_utils.as_ptr());
        }
        // Without this, the loader hides drivers such as MoltenVK, which lack some of Vulkan's
        // graphics.
        let portability = khr::portability_enumeration::NAME;
        if is_offered(portability) {
            names.push(portability.as_ptr());
            info.flags |= vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
        }
        let info = info
            .application_info(&application)
            .enabled_extension_names(&names);
        // SAFETY: everything that the structure points to is alive.
        let raw = unsafe { entry.create_instance(&info, None) }?;
        Ok(Self {
            entry,
            raw,
            messenger: vk::DebugUtilsMessengerEXT::null(),
            messages: Arc::default(),
            has_debug_utils,
            is_lent: false,
            owner: None,
        })
    }

    /// An application's own, which is not destroyed with this.
    pub fn lent(entry: &ash::Entry, raw: &ash::Instance) -> Self {
        let messenger = vk::DebugUtilsMessengerEXT::null();
        Self {
            entry: entry.clone(),
            raw: raw.clone(),
            messenger,
            messages: Arc::default(),
            has_debug_utils: false,
            is_lent: true,
            owner: None,
        }
    }

    pub fn is_validating(&self) -> bool {
        self.messenger != vk::DebugUtilsMessengerEXT::null()
    }

    fn debug(&self) -> ext::debug_utils::Instance {
        ext::debug_utils::Instance::new(&self.entry, &self.raw)
    }

    /// Fails with what the validation layer has said since the last call.
    pub fn take_messages(&self) -> Result<()> {
        let messages = std::mem::take(&mut *lock(&self.messages));
        if messages.is_empty() {
            Ok(())
        } else {
            Err(Error::Validation(messages.join("\n")))
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if self.is_lent {
            return;
        }
        let _alone = lifetimes();
        // SAFETY: a device keeps its instance alive, so none is left.
        unsafe {
            if self.is_validating() {
                self.debug()
                    .destroy_debug_utils_messenger(self.messenger, None);
            }
            self.raw.destroy_instance(None);
        }
        if let Err(error) = self.take_messages() {
            abort_on(&error);
        }
    }
}

/// The messenger's callback, which keeps a message for [`Instance::take_messages`].
unsafe extern "system" fn receive(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    messages: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes the pointer that the messenger was made with.
    let messages = unsafe { &*messages.cast::<Messages>() };
    // SAFETY: it passes a valid record, whose strings and arrays last for this call.
    let data = unsafe { &*data };
    let mut messages = lock(messages);
    // SAFETY: as above.
    let name = unsafe { data.message_id_name_as_c_str() };
    // The loader speaks of the machine's other drivers, not of this program.
    if name != Some(c"Loader Message") && messages.len() < MOST_MESSAGES {
        // SAFETY: as above.
        messages.push(unsafe { describe(data) });
    }
    vk::FALSE
}

/// A message, with the kernel and the label that it concerns.
///
/// # Safety
///
/// The record's strings and arrays must be valid.
unsafe fn describe(data: &vk::DebugUtilsMessengerCallbackDataEXT<'_>) -> String {
    let text = |text: Option<&CStr>| text.unwrap_or_default().to_string_lossy().into_owned();
    // SAFETY: passed on to the caller.
    unsafe {
        let mut heading = text(data.message_id_name_as_c_str());
        let objects = (0..data.object_count).map(|index| &*data.p_objects.add(index as usize));
        for name in objects.filter_map(|object| object.object_name_as_c_str()) {
            heading += &format!(" of `{}`", text(Some(name)));
        }
        if data.cmd_buf_label_count > 0 {
            let label = &*data.p_cmd_buf_labels;
            heading += &format!(" in `{}`", text(label.label_name_as_c_str()));
        }
        format!("{heading}: {}", text(data.message_as_c_str()))
    }
}
